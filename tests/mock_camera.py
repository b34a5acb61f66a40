"""A network camera on loopback, which sends `blob_scene` frames as motion JPEG."""

import contextlib
import functools
import http.server
import itertools
import threading
import time

import cv2
from blob_scenes import blob_scene


@contextlib.contextmanager
def mock_camera(rate, *visits, replay=False):
    """Gives host:port. Each of `visits` is what one connection gets: a count of frames, then "stall" or
    "close". The last is repeated. With `replay`, each connection starts from the first frame again."""
    plans, numbers = itertools.chain(visits, itertools.repeat(visits[-1])), itertools.count()
    over = threading.Event()

    class Camera(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            (count, ending), start = next(plans), time.monotonic()
            with contextlib.suppress(OSError):
                self.send_response(200)
                self.send_header("Content-Type", "multipart/x-mixed-replace;boundary=frame")
                self.end_headers()
                for index in range(count):
                    if over.wait(start + index / rate - time.monotonic()):
                        return
                    data = cv2.imencode(".jpg", blob_scene(index if replay else next(numbers)))[1].tobytes()
                    head = b"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n" % len(data)
                    self.wfile.write(head + data + b"\r\n")
                if ending == "stall":
                    over.wait()

        def log_message(self, *_):
            pass

    with _server(Camera) as host:
        try:
            yield host
        finally:
            over.set()


def serving(folder):
    """The folder's files, at the host:port that it gives."""
    return _server(functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder))


@contextlib.contextmanager
def _server(handler):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
