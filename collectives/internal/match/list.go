package match

import "iter"

// A list is threaded through its items, so that one is added or removed in
// constant time and without allocating. Its zero value is empty.
type list[T any] struct{ root node[T] }

// A node is an item's place in one list.
type node[T any] struct {
	previous, next *node[T]
	item           *T
}

// first returns nil if the list is empty.
func (l *list[T]) first() *T {
	if l.root.next == nil {
		return nil
	}
	return l.root.next.item
}

func (l *list[T]) push(n *node[T], item *T) {
	if l.root.next == nil {
		l.root.previous, l.root.next = &l.root, &l.root
	}
	n.insertBefore(&l.root, item)
}

// all allows the item at hand to be removed.
func (l *list[T]) all() iter.Seq[*T] {
	return func(yield func(*T) bool) {
		for n := l.root.next; n != nil && n != &l.root; {
			item := n.item
			n = n.next
			if !yield(item) {
				return
			}
		}
	}
}

func (n *node[T]) insertBefore(next *node[T], item *T) {
	n.previous, n.next, n.item = next.previous, next, item
	n.previous.next, next.previous = n, n
}

func (n *node[T]) listed() bool { return n.next != nil }

// remove does nothing to a node that is in no list.
func (n *node[T]) remove() {
	if n.listed() {
		n.previous.next, n.next.previous = n.next, n.previous
		n.previous, n.next = nil, nil
	}
}
