/* Names a Python function after its module, as "flask.app.Flask.wsgi_app". */
#pragma once

#include "collector/runtimes/runtime.h"
#include "preload/cpython.h"

/* `bytes` of the place are filled. NULL if they are not a place. */
RuntimeFrame *python_name_place(const CPythonPlace *place, size_t bytes);
