"""What PyInstaller cannot see by reading imports: the kernels, the sub-commands and the models."""

from PyInstaller.utils.hooks import collect_data_files, collect_submodules

hiddenimports = collect_submodules("cv_premap.kernels") + collect_submodules("cv_premap.cli")
datas = collect_data_files("cv_premap", includes=["data/**/*", "**/*.html"])
datas += collect_data_files("cv2", includes=["data/*.xml"])  # the stock cascades, where a wheel has them
