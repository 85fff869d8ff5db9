// Package planner places the shards of large tables on the devices of a
// cluster, so that the highest cost on any device is as low as it can find and
// no device runs out of HBM or DDR.
//
// A [Problem] lists tables, each either already cut into shards of known cost
// or given by its shape, in which case the planner also chooses how to cut it.
// [Solve] returns a [Plan] with a lower bound on the cost of any plan, or an
// [*InfeasibleError]. [Replan] starts from a saved plan, and moves little.
// [Validate] checks a plan from any source.
//
// Devices are numbered host by host: device = host*DevicesPerHost + local index.
//
// One release of the planner gives the same plan for the same problem and
// options on any machine, so each rank of a job may compute it alone. Nothing
// here is collective, and no call changes or keeps its arguments.
package planner
