.PHONY: reference
reference: $(BUILD)/bin/graphsh
	$< --json -e help | $(PYTHON) mk/reference.py > $(BUILD)/commands.md
	mv $(BUILD)/commands.md doc/reference/commands.md
