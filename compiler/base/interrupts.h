/* Signals that would end gkc while it still has temporary files to remove. */
#ifndef GKC_INTERRUPTS_H
#define GKC_INTERRUPTS_H

/* These nest, and defer such a signal. The last release ends the program if one has come. Outputs
 * that are not in place are then abandoned. */
void hold_interrupts(void);
void release_interrupts(void);
/* The signal that has come, or 0. */
int pending_interrupt(void);

/* Makes a write to a closed pipe, or past the limit on a file's size, fail like any other. */
void catch_write_signals(void);
/* EPIPE or EFBIG if such a write has failed on any thread since the last call; or else 0. */
int take_write_error(void);

#endif
