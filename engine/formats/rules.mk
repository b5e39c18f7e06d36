ifndef SANITIZE
# Their loops are written for the vectoriser.
$(addprefix $(BUILD)/engine/formats/,read_gather.c.o read_convert.c.o): OPTIMISE = -O3
endif
