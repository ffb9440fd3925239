"""The Python package, beside C++, SciPy, OpenCV and torchvision."""
