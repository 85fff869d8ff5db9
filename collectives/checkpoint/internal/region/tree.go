package region

import (
	"cmp"
	"slices"
)

// leafSize is how many boxes are quicker to compare than to divide.
const leafSize = 8

// A Tree finds the boxes that meet a given one, without looking at most of the
// others. It is a bounding volume hierarchy.
type Tree struct {
	boxes []Box
	root  node
}

type node struct {
	bounds   Box
	members  []int // indices of boxes
	children *[2]node
}

// NewTree keeps boxes, none of which may be empty.
func NewTree(boxes []Box) *Tree {
	t := &Tree{boxes: boxes}
	if len(boxes) > 0 {
		members := make([]int, len(boxes))
		for i := range members {
			members[i] = i
		}
		t.root = t.build(members)
	}
	return t
}

func (t *Tree) build(members []int) node {
	n := node{bounds: t.boxes[members[0]].Clone(), members: members}
	for _, i := range members {
		n.bounds.Include(t.boxes[i])
	}
	if len(members) <= leafSize {
		return n
	}
	// Divide where the boxes are shortest beside their bounds, so that few straddle.
	axis, shortest := 0, 0.0
	for d, span := range n.bounds.Extent {
		length := 0.0
		for _, i := range members {
			length += float64(t.boxes[i].Extent[d])
		}
		if length /= float64(span); d == 0 || length < shortest {
			axis, shortest = d, length
		}
	}
	slices.SortFunc(members, func(i, j int) int { return cmp.Compare(t.boxes[i].Offset[axis], t.boxes[j].Offset[axis]) })
	half := len(members) / 2
	n.children = &[2]node{t.build(members[:half]), t.build(members[half:])}
	return n
}

// AppendMeeting appends the indices of the boxes that meet b.
func (t *Tree) AppendMeeting(found []int, b Box) []int { return t.search(found, &t.root, b) }

func (t *Tree) search(found []int, n *node, b Box) []int {
	if !n.bounds.Meets(b) {
		return found
	}
	if n.children != nil {
		return t.search(t.search(found, &n.children[0], b), &n.children[1], b)
	}
	for _, i := range n.members {
		if t.boxes[i].Meets(b) {
			found = append(found, i)
		}
	}
	return found
}
