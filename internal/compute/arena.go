package compute

import (
	"runtime"

	"golang.org/x/sync/errgroup"
)

// arena lays regions out in one buffer, because an OpenCL kernel cannot take a list of buffers.
type arena struct {
	// regions has no duplicates, and places says where each region goes in the buffer.
	regions []Region
	places  []Placed
	size    int
	// users holds the indices under which each region was added. All the crops of a frame add the same regions.
	users map[regionKey][]int
}

// regionKey is equal for regions that cover the same bytes.
type regionKey struct {
	address               uintptr
	pitch, rowBytes, rows int
}

func (r *Region) key() regionKey {
	return regionKey{r.Memory.address + uintptr(r.Offset), r.Pitch, r.RowBytes, r.Rows}
}

// add reserves room for a region, unless the arena has the region already. index is the caller's number for it.
func (a *arena) add(index int, r Region) {
	const cacheLine = 128
	if a.users == nil {
		a.users = map[regionKey][]int{}
	}
	key := r.key()
	isNew := a.users[key] == nil
	a.users[key] = append(a.users[key], index)
	if !isNew {
		return
	}
	pitch := RoundUp(r.RowBytes, cacheLine)
	a.regions = append(a.regions, r)
	a.places = append(a.places, Placed{Offset: uint64(a.size), Pitch: pitch})
	a.size += pitch * r.Rows
}

// fill copies the regions, which must be in host memory, to their places in bytes. It uses several cores, because a
// single core copies more slowly than the bus to a GPU transfers.
func (a *arena) fill(bytes []byte) {
	const maxCores = 4
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), maxCores))
	for i, r := range a.regions {
		group.Go(func() error {
			r.copyRows(bytes[a.places[i].Offset:], a.places[i].Pitch, r.Memory.host[r.Offset:])
			return nil
		})
	}
	_ = group.Wait() // A copy cannot fail.
}

// assignPlaces sets places[index] for each index that was added, given the buffer that holds the arena. With byAddress,
// the places are plain addresses and have no Base. A nil base means that the work has failed, and sets nothing.
func (a *arena) assignPlaces(places []Placed, base *Buffer, byAddress bool) {
	if base == nil {
		return
	}
	for i, place := range a.places {
		switch {
		case !byAddress:
			place.Base = base
		case base.Host != nil:
			place.Offset += uint64(addressOf(base.Host))
		default:
			place.Offset += uint64(base.Handle)
		}
		for _, index := range a.users[a.regions[i].key()] {
			places[index] = place
		}
	}
}
