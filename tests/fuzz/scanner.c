/* Scans any bytes as a program, and reads back the file that this gives. */
#include "collector/scan/scanner.h"
#include "trace/scan_file.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
const char *__lsan_default_suppressions(void);

/* libelf leaks a chunk of the file that it is asked for and cannot read. */
const char *__lsan_default_suppressions(void)
{
    return "leak:libelf.so";
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Module *module = module_open_memory(data, size, "program", NULL);
    g_autoptr(Libraries) libraries = module ? libraries_of_module(module, NULL) : NULL;
    g_autoptr(Scan) scan = libraries ? scanner_run(libraries, NULL) : NULL;
    if (!scan)
        return 0;
    g_autoptr(GBytes) file = scan_file_write(scan);
    g_autoptr(Scan) read =
        scan_file_read(g_bytes_get_data(file, NULL), g_bytes_get_size(file), NULL);
    g_assert_true(read && read->functions->len == scan->functions->len &&
                  read->calls->len == scan->calls->len);
    return 0;
}
