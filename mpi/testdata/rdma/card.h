#include <stdbool.h>
#include <stddef.h>

extern int card_registrations;

// card_open reports whether the system allows io_uring.
bool card_open(void);

// card_send has the card read buf, and stores what it read in arrived.
bool card_send(char *buf, char *arrived, size_t length);
