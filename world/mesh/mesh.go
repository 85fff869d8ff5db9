package mesh

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tutti-hpc/tutti/world"
)

// Rest is a size for one dimension: whatever the others leave.
const Rest = -1

// Dim is a dimension of a mesh.
type Dim struct {
	Name string
	Size int // at least 1, or Rest
}

// Mesh is an immutable array of distinct ranks in row-major order: the last
// dimension varies fastest.
type Mesh struct {
	devices
	dims    []Dim
	strides []int
}

// New returns a mesh of the ranks 0 to size-1. It holds no list, so its memory
// does not depend on size.
func New(size world.Rank, dims ...Dim) (*Mesh, error) {
	d, err := wholeJob(size)
	if err != nil {
		return nil, err
	}
	return arrange(d, dims)
}

// FromRanks returns a mesh of any distinct ranks, in the order given.
func FromRanks(ranks []world.Rank, dims ...Dim) (*Mesh, error) {
	d, err := listed(ranks)
	if err != nil {
		return nil, err
	}
	return arrange(d, dims)
}

func arrange(d devices, dims []Dim) (*Mesh, error) {
	m := &Mesh{devices: d, dims: slices.Clone(dims), strides: make([]int, len(dims))}
	if err := m.fitDims(); err != nil {
		return nil, err
	}
	stride := 1
	for axis, dim := range slices.Backward(m.dims) {
		m.strides[axis] = stride
		stride *= dim.Size
	}
	return m, nil
}

// fitDims checks the dimensions against the ranks, and resolves Rest.
func (m *Mesh) fitDims() error {
	var rest *Dim
	left, divides := m.count, true // dividing, unlike multiplying, cannot overflow
	for axis, dim := range m.dims {
		switch {
		case dim.Name == "":
			return fmt.Errorf("mesh: dimension %d has no name", axis)
		case m.axis(dim.Name) != axis:
			return fmt.Errorf("mesh: two dimensions are named %q", dim.Name)
		case dim.Size == Rest && rest != nil:
			return fmt.Errorf("mesh: dimensions %q and %q cannot both have the size Rest", rest.Name, dim.Name)
		case dim.Size == Rest:
			rest = &m.dims[axis]
		case dim.Size < 1:
			return fmt.Errorf("mesh: dimension %q has size %d, and needs at least 1", dim.Name, dim.Size)
		default:
			divides = divides && left%dim.Size == 0
			left /= dim.Size
		}
	}
	if !divides || (rest == nil && left != 1) {
		return fmt.Errorf("mesh: the shape %v does not match the %d ranks", m, m.count)
	}
	if rest != nil {
		rest.Size = left
	}
	return nil
}

// Dims returns the dimensions, with Rest resolved.
func (m *Mesh) Dims() []Dim { return slices.Clone(m.dims) }

// Size is the number of ranks in the mesh.
func (m *Mesh) Size() world.Rank { return world.Rank(m.count) }

// Ranks returns all ranks in row-major order.
func (m *Mesh) Ranks() []world.Rank { return m.slice(0, m.count) }

// String gives the shape, as in "(dp=4, tp=2)".
func (m *Mesh) String() string {
	parts := make([]string, len(m.dims))
	for axis, dim := range m.dims {
		parts[axis] = fmt.Sprintf("%s=%d", dim.Name, dim.Size)
		if dim.Size == Rest {
			parts[axis] = dim.Name + "=Rest"
		}
	}
	return "(" + strings.Join(parts, ", ") + ")"
}

// Coordinates returns rank's position along each dimension. For a rank outside
// the mesh, this and every other method gives [ErrNotMember].
func (m *Mesh) Coordinates(rank world.Rank) ([]int, error) {
	at, err := m.find(rank)
	if err != nil {
		return nil, err
	}
	coordinates := make([]int, len(m.dims))
	for axis := range coordinates {
		coordinates[axis] = m.coordinate(at, axis)
	}
	return coordinates, nil
}

// At returns the rank at the given coordinates, one for each dimension.
func (m *Mesh) At(coordinates ...int) (world.Rank, error) {
	if len(coordinates) != len(m.dims) {
		return world.NoRank, fmt.Errorf("mesh: %d coordinates for the shape %v", len(coordinates), m)
	}
	at := 0
	for axis, c := range coordinates {
		if dim := m.dims[axis]; c < 0 || c >= dim.Size {
			return world.NoRank, fmt.Errorf("mesh: coordinate %d is outside dimension %q of size %d", c, dim.Name, dim.Size)
		}
		at += c * m.strides[axis]
	}
	return m.rankAt(at), nil
}

// Group returns the ranks that differ from rank only along the named
// dimensions, rank included. They come in the mesh's order, whatever the order
// of the names, so every member gets the same list.
func (m *Mesh) Group(rank world.Rank, dims ...string) ([]world.Rank, error) {
	at, axes, err := m.locate(rank, dims)
	if err != nil {
		return nil, err
	}
	slices.Sort(axes)
	return m.along(at, axes), nil
}

// GroupRank returns rank's index in the list that [Mesh.Group] gives, and the
// length of that list, without building it.
func (m *Mesh) GroupRank(rank world.Rank, dims ...string) (index, size world.Rank, err error) {
	at, axes, err := m.locate(rank, dims)
	if err != nil {
		return world.NoRank, 0, err
	}
	slices.Sort(axes)
	size = 1
	for _, axis := range axes {
		n := world.Rank(m.dims[axis].Size)
		index, size = index*n+world.Rank(m.coordinate(at, axis)), size*n
	}
	return index, size, nil
}

// Groups returns every group along the named dimensions, in the mesh's order of
// their first members. Each rank is in exactly one.
func (m *Mesh) Groups(dims ...string) ([][]world.Rank, error) {
	axes, err := m.axes(dims)
	if err != nil {
		return nil, err
	}
	slices.Sort(axes)
	var groups [][]world.Rank
	for _, first := range m.positions(0, m.otherAxes(axes)) {
		groups = append(groups, m.along(first, axes))
	}
	return groups, nil
}

// GroupByTensorMap returns, in the mesh's order, the ranks that hold the same
// slice of a tensor as rank does. As in MindSpore, entry i of tensorMap is the
// mesh dimension that splits the tensor's dimension i, counted from the right
// (0 is the last), or -1 if none does.
func (m *Mesh) GroupByTensorMap(rank world.Rank, tensorMap []int) ([]world.Rank, error) {
	at, err := m.find(rank)
	if err != nil {
		return nil, err
	}
	var split []int
	for _, entry := range tensorMap {
		axis := len(m.dims) - 1 - entry
		switch {
		case entry == -1:
		case entry < -1 || entry >= len(m.dims):
			return nil, fmt.Errorf("mesh: tensor map entry %d is outside -1 to %d, for the shape %v", entry, len(m.dims)-1, m)
		case slices.Contains(split, axis):
			return nil, fmt.Errorf("mesh: tensor map entry %d is repeated: dimension %q can split only one of a tensor's", entry, m.dims[axis].Name)
		default:
			split = append(split, axis)
		}
	}
	return m.along(at, m.otherAxes(split)), nil
}

// Sub returns the mesh of the named dimensions, in the order named, that
// contains rank. Naming them all in another order transposes the mesh.
func (m *Mesh) Sub(rank world.Rank, dims ...string) (*Mesh, error) {
	at, axes, err := m.locate(rank, dims)
	if err != nil {
		return nil, err
	}
	kept := make([]Dim, len(axes))
	for i, axis := range axes {
		kept[i] = m.dims[axis]
	}
	return FromRanks(m.along(at, axes), kept...)
}

func (m *Mesh) locate(rank world.Rank, names []string) (at int, axes []int, err error) {
	if axes, err = m.axes(names); err != nil {
		return 0, nil, err
	}
	at, err = m.find(rank)
	return at, axes, err
}

func (m *Mesh) axis(name string) int {
	return slices.IndexFunc(m.dims, func(dim Dim) bool { return dim.Name == name })
}

func (m *Mesh) axes(names []string) ([]int, error) {
	if len(names) == 0 {
		return nil, fmt.Errorf("mesh: name at least one dimension of %v", m)
	}
	axes := make([]int, len(names))
	for i, name := range names {
		if axes[i] = m.axis(name); axes[i] < 0 {
			return nil, fmt.Errorf("mesh: no dimension %q in %v", name, m)
		}
		if slices.Contains(names[:i], name) {
			return nil, fmt.Errorf("mesh: dimension %q is named twice", name)
		}
	}
	return axes, nil
}

func (m *Mesh) otherAxes(axes []int) []int {
	var others []int
	for axis := range m.dims {
		if !slices.Contains(axes, axis) {
			others = append(others, axis)
		}
	}
	return others
}

func (m *Mesh) coordinate(at, axis int) int { return at / m.strides[axis] % m.dims[axis].Size }

// positions lists the places that differ from at only along axes, with the last
// of axes varying fastest.
func (m *Mesh) positions(at int, axes []int) []int {
	for _, axis := range axes {
		at -= m.coordinate(at, axis) * m.strides[axis]
	}
	found := []int{at}
	for _, axis := range slices.Backward(axes) {
		inner := found
		for c := 1; c < m.dims[axis].Size; c++ {
			for _, p := range inner {
				found = append(found, p+c*m.strides[axis])
			}
		}
	}
	return found
}

func (m *Mesh) along(at int, axes []int) []world.Rank {
	positions := m.positions(at, axes)
	ranks := make([]world.Rank, len(positions))
	for i, p := range positions {
		ranks[i] = m.rankAt(p)
	}
	return ranks
}
