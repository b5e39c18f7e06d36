# Adds the targets for CSV and the column cache to `make fuzz`.

FUZZ_TARGETS += csv cache

fuzz/csv: $(BUILD)/corpus/csv
fuzz/cache: $(BUILD)/corpus/cache

$(BUILD)/corpus/csv:
	mkdir -p $@
	printf 'a,b,c\n-1.5,"x ""y""\n",2024-02-29 10:00:00Z\nNA,,\n' >$@/commas
	printf 'sep=;\r\nTitle;;\r\n\r\nn;d;t\r\n1.234,5;13/01/24;1:30 PM\r\n(2,5);1 May 2024;9:05\r\n' >$@/semicolons

$(BUILD)/corpus/cache:
	mkdir -p $@
