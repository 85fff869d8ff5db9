// Package partition says which samples belong to which worker.
//
// A [State] describes an epoch: the number of samples, the global batch size,
// the shuffle, and how far the job has come. It alone decides which samples
// each global batch holds. [New] or [OnMesh] gives one worker's share of those
// batches. So a job can save a State as JSON, stop, and resume on any other
// number of nodes, ranks and workers, and neither skip nor repeat a sample.
//
// Ids are computed one by one, never stored: memory and start-up time do not
// depend on the number of samples. Nothing is collective and no message is
// sent; every rank must be given the same State.
//
// For plain contiguous ranges, use [Range].
package partition
