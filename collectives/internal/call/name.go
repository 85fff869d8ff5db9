package call

// A Name is the public function that a call belongs to.
type Name uint8

// The zero Name is for steps that the library adds within a call.
const (
	NameAllReduce Name = iota + 1
	NameAllReduceFunc
	NameReduce
	NameReduceScatter
	NameScan
	NameBroadcast
	NameAllGather
	NameGather
	NameScatter
	NameAllToAll
	NameAllGatherV
	NameGatherV
	NameScatterV
	NameAllToAllV
	NameBroadcastValue
	NameAllGatherValues
	NameGatherValues
	NameBarrier
	NameAgree
	NameShouldStop
	NameOpen
	NameNewGroup
	NameNewComm
	NameDup
	NameSplit
	NameExchangeSparse
)

var names = [...]string{
	NameAllReduce:       "AllReduce",
	NameAllReduceFunc:   "AllReduceFunc",
	NameReduce:          "Reduce",
	NameReduceScatter:   "ReduceScatter",
	NameScan:            "Scan",
	NameBroadcast:       "Broadcast",
	NameAllGather:       "AllGather",
	NameGather:          "Gather",
	NameScatter:         "Scatter",
	NameAllToAll:        "AllToAll",
	NameAllGatherV:      "AllGatherV",
	NameGatherV:         "GatherV",
	NameScatterV:        "ScatterV",
	NameAllToAllV:       "AllToAllV",
	NameBroadcastValue:  "BroadcastValue",
	NameAllGatherValues: "AllGatherValues",
	NameGatherValues:    "GatherValues",
	NameBarrier:         "Barrier",
	NameAgree:           "Agree",
	NameShouldStop:      "ShouldStop",
	NameOpen:            "Open",
	NameNewGroup:        "NewGroup",
	NameNewComm:         "NewComm",
	NameDup:             "Dup",
	NameSplit:           "Split",
	NameExchangeSparse:  "ExchangeSparse",
}

func (n Name) String() string { return names[n] }
