// Package mesh arranges the ranks of a job in groups, for data, tensor and
// pipeline parallelism.
//
// A [Mesh] is an array of ranks with named dimensions, like PyTorch's
// DeviceMesh. A [Pipeline] cuts a list of ranks into stages that may differ in
// size, like MindSpore's DeviceManager. [GroupName] gives a set of ranks a name
// that is the same everywhere, and a [Registry] looks names up in both
// directions.
//
// A group here is a list of ranks. Nothing is collective and no message is
// sent: every rank computes the same answers by itself. Lists that are passed
// in are copied, and lists that are returned belong to the caller. All types
// are safe for concurrent use.
package mesh
