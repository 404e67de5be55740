VIZ_OBJECTS := $(call objects_in,viz)
VIZ_CFLAGS := $(call library_cflags,glib-2.0 jansson libgvc)
VIZ_LIBS := $(call library_libs,glib-2.0 jansson libgvc) -lm

$(VIZ_OBJECTS): PART_CFLAGS = $(VIZ_CFLAGS)

$(BUILD)/bin/heddle-viz: $(VIZ_OBJECTS) $(BUILD)/obj/collector/trace/fail.o
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) $(LDFLAGS) $^ -o $@ $(VIZ_LIBS)

PRODUCTS += $(BUILD)/bin/heddle-viz
