// The version of these headers, as macros so that `#if` can test it.
#pragma once

#define MULLION_VERSION_MAJOR 1
#define MULLION_VERSION_MINOR 0
#define MULLION_VERSION_PATCH 0
