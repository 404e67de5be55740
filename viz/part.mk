VIZ_OBJECTS := $(call objects_in,viz)
PAGE_SCRIPT := $(BUILD)/obj/viz/page.js
VIZ_CFLAGS := $(call library_cflags,glib-2.0 jansson libgvc) -DPAGE_SCRIPT='"$(PAGE_SCRIPT)"'
VIZ_LIBS := $(call library_libs,glib-2.0 jansson libgvc) -liberty -lm

$(VIZ_OBJECTS): PART_CFLAGS = $(VIZ_CFLAGS)

# The page's modules become one script: each loses its imports, and comes after what it extends.
# So an import must take one line, and top-level names must differ across modules.
PAGE_MODULES := profile format dom svg compaction commands search view_state explorer viewport pane \
	tree_layout tree table functions flame diagram latency_plot critical_path list requests \
	tabs search_field toolbar main

$(PAGE_SCRIPT): $(PAGE_MODULES:%=viz/page/%.js)
	@mkdir -p $(@D)
	sed -e '/^import /d' -e 's/^export //' $^ > $@

$(BUILD)/obj/viz/page.o: $(PAGE_SCRIPT) viz/page/body.html viz/page/style.css

$(BUILD)/bin/heddle-viz: $(VIZ_OBJECTS) $(call objects_in,common)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(VIZ_LIBS)

PRODUCTS += $(BUILD)/bin/heddle-viz
