package compute

import (
	"runtime"
	"unsafe"

	"golang.org/x/sync/errgroup"
)

// arena lays regions out in one buffer, since an OpenCL kernel cannot take a list of buffers.
type arena struct {
	regions []Region
	places  []Placed
	size    int
	// users holds the indices that asked for each region. Crops of one frame all ask for the same.
	users map[regionKey][]int
}

type regionKey struct {
	address               uintptr
	pitch, rowBytes, rows int
}

func (r Region) key() regionKey {
	return regionKey{r.Memory.address + uintptr(r.Offset), r.Pitch, r.RowBytes, r.Rows}
}

func (a *arena) add(index int, r Region) {
	const cacheLine = 128
	if a.users == nil {
		a.users = map[regionKey][]int{}
	}
	if a.users[r.key()] = append(a.users[r.key()], index); len(a.users[r.key()]) > 1 {
		return
	}
	pitch := RoundUp(r.RowBytes, cacheLine)
	a.regions = append(a.regions, r)
	a.places = append(a.places, Placed{Offset: uint64(a.size), Pitch: pitch})
	a.size += pitch * r.Rows
}

// fill copies on several cores: one alone is slower than the bus.
func (a *arena) fill(bytes []byte) {
	var group errgroup.Group
	group.SetLimit(min(runtime.GOMAXPROCS(0), 4))
	for i, r := range a.regions {
		group.Go(func() error {
			to, from := bytes[a.places[i].Offset:], r.Memory.host[r.Offset:]
			for y := range r.Rows {
				copy(to[y*a.places[i].Pitch:], from[y*r.Pitch:][:r.RowBytes])
			}
			return nil
		})
	}
	_ = group.Wait() // copies do not fail
}

// settle gives the regions their places, as plain addresses where kernels can follow those.
func (a *arena) settle(places []Placed, base *Buffer, byAddress bool) {
	if base == nil {
		return
	}
	for i, place := range a.places {
		switch {
		case !byAddress:
			place.Base = base
		case base.Host != nil:
			place.Offset += uint64(uintptr(unsafe.Pointer(&base.Host[0])))
		default:
			place.Offset += uint64(base.Handle)
		}
		for _, index := range a.users[a.regions[i].key()] {
			places[index] = place
		}
	}
}
