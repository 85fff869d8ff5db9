// Package checkpoint lets a job that has lost a rank, or all of them, resume
// and end with the same bits as an undisturbed run.
//
// A job opens a directory that all its ranks see, loads the newest version,
// and then works and saves in a loop. After a failure all ranks start again
// together. State is ordinary Go values: one global value, the same on every
// rank, and optionally a local one for each rank. [AllReduce] also keeps the
// reductions made between two saves, so that their work is not done twice.
//
// A job that may resume on another number of ranks saves its large state as boxes
// of named arrays, with [Store.SaveSharded]. One that is to save when it gets a
// signal asks [collectives.Group.ShouldStop]. [ByName] loads state whose structs
// have changed. [OpenReadOnly] and [Inspect] read a directory and leave it as it is.
//
// Damage that the job can get past is reported through [log/slog], on rank 0.
// docs/checkpoints.md describes failures and cluster file systems, docs/resizing.md
// sharded arrays, and docs/values.md which values can be saved.
package checkpoint
