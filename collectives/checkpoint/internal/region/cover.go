package region

import "slices"

// Overlap finds two boxes, none of which may be empty, that meet.
func Overlap(boxes []Box) (i, j int, found bool) {
	tree := NewTree(boxes)
	var meeting []int
	for i, b := range boxes {
		if meeting = tree.AppendMeeting(meeting[:0], b); len(meeting) > 1 {
			slices.Sort(meeting) // i is the lowest, or an earlier turn would have found it
			return i, meeting[1], true
		}
	}
	return 0, 0, false
}

// Gap counts the elements of an array that are in none of its boxes, which must not
// overlap, and finds the first in C order.
func Gap(shape []int, boxes []Box) (missing int, first []int) {
	suspect, part := Whole(slices.Clone(shape)), New(len(shape))
	uncovered := func() int {
		n := suspect.Volume()
		for _, b := range boxes {
			part.Intersect(suspect, b)
			n -= part.Volume()
		}
		return n
	}
	if missing = uncovered(); missing == 0 {
		return 0, nil
	}
	for d := range shape {
		for suspect.Extent[d] > 1 {
			extent := suspect.Extent[d]
			if suspect.Extent[d] = extent / 2; uncovered() == 0 {
				suspect.Offset[d], suspect.Extent[d] = suspect.end(d), extent-extent/2
			}
		}
	}
	return missing, suspect.Offset
}
