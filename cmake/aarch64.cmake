# Cross-compiles for 64-bit Arm, against the libraries that `./dev test-arm` unpacks.

set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_CXX_COMPILER aarch64-linux-gnu-g++)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L /usr/aarch64-linux-gnu)
set(CMAKE_PREFIX_PATH ${CMAKE_BINARY_DIR}/libraries/usr)

# Only Boost's headers are used, and the host's will do.
file(GLOB Boost_DIR /usr/lib/*/cmake/Boost-*)
