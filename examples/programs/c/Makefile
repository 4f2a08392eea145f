CFLAGS ?= -O2 -Wall -Wextra

engine: engine.c ema_cross.h
	$(CC) $(CFLAGS) -o $@ engine.c
