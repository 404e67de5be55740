/* The version that all three programs print. The Makefile reads it from here. */
#pragma once

#define HEDDLE_VERSION "0.2.0"
