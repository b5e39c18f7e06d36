ifndef SANITIZE
# Their loops are written for the vectoriser.
$(addprefix $(BUILD)/engine/formats/arrow/,read_gather.c.o read_convert.c.o read_types.cc.o): OPTIMISE = -O3
$(addprefix $(BUILD)/engine/formats/parquet/,flat_column.cc.o nested_column.cc.o leaf_values.cc.o hybrid.c.o): OPTIMISE = -O3
$(BUILD)/engine/formats/write/write_arrow.cc.o: OPTIMISE = -O3
endif
