// Package checkpoint lets a job that has lost a rank, or all of them, resume
// and end with the same bits as an undisturbed run.
//
// A job opens a directory that all its ranks see, loads the newest version,
// and then works and saves in a loop. After a failure all ranks start again
// together. State is ordinary Go values: one global value, the same on every
// rank, and optionally a local one for each rank. [AllReduce] also keeps the
// reductions made between two saves, so that their work is not done twice.
//
// Damage that the job can get past is reported through [log/slog], on rank 0.
// docs/checkpoints.md describes failures, cluster file systems and the format,
// and docs/values.md which values can be saved.
package checkpoint
