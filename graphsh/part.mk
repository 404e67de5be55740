GRAPHSH_OBJECTS := $(call objects_in,graphsh)
GRAPHSH_CFLAGS := $(call library_cflags,glib-2.0 gio-2.0 jansson readline zlib libelf)
GRAPHSH_LIBS := $(call library_libs,glib-2.0 gio-2.0 jansson readline zlib libelf) -lm
SHIPPED := $(patsubst %,$(BUILD)/share/heddle/%,$(wildcard filters/*.gsh models/*.model))

$(GRAPHSH_OBJECTS): PART_CFLAGS = $(GRAPHSH_CFLAGS)

$(BUILD)/bin/graphsh: $(GRAPHSH_OBJECTS) $(TRACE_OBJECTS) | $(SHIPPED)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(GRAPHSH_LIBS) $(TRACE_LIBS)

$(SHIPPED) $(LOCK_FILES): $(BUILD)/share/heddle/%: %
	@mkdir -p $(@D)
	cp $< $@

PRODUCTS += $(BUILD)/bin/graphsh $(SHIPPED)
