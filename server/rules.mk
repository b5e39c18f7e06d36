# The files that the server carries inside its binary.

$(BUILD)/server/assets.c.o: server/openapi.json $(wildcard server/console/*)
# A compiler cache does not see the files that the assembler includes.
$(BUILD)/server/assets.c.o: export CCACHE_DISABLE = 1

.PHONY: openapi
openapi: setup-test
	$(PYTHON) -c 'import json, sys, yaml; print(json.dumps(yaml.safe_load(sys.stdin)))' \
		<api/openapi.yaml >server/openapi.json
