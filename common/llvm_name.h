/* LLVM's demangler, which lldb and the sanitizers use, has spellings of its own for C++. */
#pragma once

/* The text as libiberty would print it: "f<a<b> >(int)::{lambda()#2}" for
 * "f<a<b>>(int)::'lambda0'()". Text that libiberty has printed mostly stays. For g_free(). */
char *llvm_name_respell(const char *text);
