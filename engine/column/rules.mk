ifndef SANITIZE
# Its loops are written for the vectoriser.
$(BUILD)/engine/column/strings/strings.c.o: OPTIMISE = -O3
endif
