# packaging/man/NAME.SECTION.md is a frame around the programs' --help and pages of doc/.
MAN_FRAMES := $(wildcard packaging/man/*.md)
man_page = $(BUILD)/share/man/man$(subst .,,$(suffix $(1)))/$(1)

define man_rule
$(call man_page,$(1)): packaging/man/$(1).md $(wildcard packaging/man/*.sh packaging/man/*.awk) \
		$(shell sed -n 's|^@doc ||p; s|^@help \([^ ]*\).*|$(BUILD)/bin/\1|p' packaging/man/$(1).md) \
		common/release.h | check-packages
	@mkdir -p $$(@D)
	packaging/man/page.sh $$< $(BUILD)/bin $$(VERSION) > $$@

PRODUCTS += $(call man_page,$(1))
endef
$(foreach frame,$(MAN_FRAMES),$(eval $(call man_rule,$(basename $(notdir $(frame))))))
