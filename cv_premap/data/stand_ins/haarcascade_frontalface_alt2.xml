<?xml version="1.0"?>
<!-- This is not a cascade. Under `cv-premap run` with its upgrade flag, a bundled model is loaded in its place. -->
<opencv_storage></opencv_storage>
