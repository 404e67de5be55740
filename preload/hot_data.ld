/* The variables that are marked HOT_DATA begin a page, so that they fit in it. */
SECTIONS { .hot_data : ALIGN(4096) { *(.hot_data) } } INSERT AFTER .data;
