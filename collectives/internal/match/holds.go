package match

import "fmt"

// A hold is memory that a pending call reads or writes, and a node of a treap that is
// ordered by start and then by priority. Each node knows how far its subtree reaches.
type hold struct {
	owner fmt.Stringer // says which call

	start, end, reach uintptr
	priority          uint64
	left, right       *hold
	in                **hold // the root, or nil once it is released
}

// mix is a bijection that looks random.
func mix(n uint64) uint64 {
	n *= 0x9e3779b97f4a7c15
	return (n ^ n>>32) * 0xd6e8feb86659fd93
}

func (h *hold) release() {
	if h.in != nil {
		*h.in, h.in = (*h.in).remove(h), nil
	}
}

func (h *hold) overlapping(start, end uintptr) *hold {
	for h != nil && (h.end <= start || end <= h.start) {
		if h.left != nil && h.left.reach > start {
			h = h.left // if that has none, everything further right starts too late
		} else {
			h = h.right
		}
	}
	return h
}

func (h *hold) overlappingExcept(start, end uintptr, except func(owner fmt.Stringer) bool) *hold {
	if h == nil || h.reach <= start {
		return nil
	}
	if found := h.left.overlappingExcept(start, end, except); found != nil || end <= h.start {
		return found
	}
	if start < h.end && !except(h.owner) {
		return h
	}
	return h.right.overlappingExcept(start, end, except)
}

func (h *hold) before(other *hold) bool {
	return h.start < other.start || h.start == other.start && mix(h.priority) < mix(other.priority)
}

func (h *hold) updated() *hold {
	h.reach = h.end
	if h.left != nil {
		h.reach = max(h.reach, h.left.reach)
	}
	if h.right != nil {
		h.reach = max(h.reach, h.right.reach)
	}
	return h
}

func (h *hold) insert(added *hold) *hold {
	switch {
	case h == nil:
		return added
	case added.priority > h.priority:
		added.left, added.right = h.split(added)
		return added.updated()
	case added.before(h):
		h.left = h.left.insert(added)
	default:
		h.right = h.right.insert(added)
	}
	return h.updated()
}

func (h *hold) split(at *hold) (before, after *hold) {
	switch {
	case h == nil:
		return nil, nil
	case h.before(at):
		h.right, after = h.right.split(at)
		return h.updated(), after
	default:
		before, h.left = h.left.split(at)
		return before, h.updated()
	}
}

func (h *hold) remove(gone *hold) *hold {
	switch {
	case h == gone:
		return join(h.left, h.right)
	case gone.before(h):
		h.left = h.left.remove(gone)
	default:
		h.right = h.right.remove(gone)
	}
	return h.updated()
}

func join(before, after *hold) *hold {
	switch {
	case before == nil:
		return after
	case after == nil:
		return before
	case before.priority > after.priority:
		before.right = join(before.right, after)
		return before.updated()
	default:
		after.left = join(before, after.left)
		return after.updated()
	}
}
