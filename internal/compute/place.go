package compute

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sync/errgroup"
)

// Memory is where a plane's samples lie: on the host, or on a device.
type Memory struct {
	host    []byte
	device  *Device
	address uintptr
	size    int
	ready   Event
}

// HostMemory wraps host bytes.
func HostMemory(bytes []byte) Memory {
	return Memory{host: bytes, address: uintptr(unsafe.Pointer(unsafe.SliceData(bytes))), size: len(bytes)}
}

// DeviceMemory wraps a device pointer whose contents are complete after ready, which may be nil.
func DeviceMemory(device *Device, address uintptr, size int, ready Event) Memory {
	return Memory{device: device, address: address, size: size, ready: ready}
}

// Host returns the bytes of host memory, or nil.
func (m Memory) Host() []byte { return m.host }

// Device returns the owner of device memory, or nil.
func (m Memory) Device() *Device { return m.device }

// Address is the pointer to the first byte.
func (m Memory) Address() uintptr { return m.address }

// Size is in bytes.
func (m Memory) Size() int { return m.size }

// Ready returns the event to wait for before reading, or nil.
func (m Memory) Ready() Event { return m.ready }

// Region is a pitched rectangle of bytes.
type Region struct {
	Memory                        Memory
	Offset, Pitch, RowBytes, Rows int
}

// Placed tells a kernel where to find a region: Offset bytes from Base, or at that address if Base is nil.
// Offset and Pitch are multiples of Alignment, and each row can be read up to the next such multiple.
type Placed struct {
	Base   *Buffer
	Offset uint64
	Pitch  int
}

// Alignment is the most that a kernel loads at once.
const Alignment = 8

// The ways in which a region reaches a device.
const (
	ZeroCopy   = "zero-copy"
	DeviceCopy = "device-copy"
	Upload     = "upload"
	Download   = "download"
)

// Bridge brings another back end's memory to a device without passing through the host.
type Bridge interface {
	// From is the device whose memory it takes.
	From() *Device
	// Import copies regions into one buffer of the given size, at their places, for the length of the work.
	Import(w *Work, regions []Region, places []Placed, size int) *Buffer
	Close()
}

// SetBridge gives the device a bridge, which it then owns. It reports false if there is one already.
func (d *Device) SetBridge(bridge Bridge) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bridge != nil {
		return false
	}
	d.bridge = bridge
	return true
}

// Bridge returns the device's bridge, or nil.
func (d *Device) Bridge() Bridge {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.bridge
}

// Reach says how the memory of another device, or of the host if that is nil, gets to this one's kernels.
// Place takes every way but Download, which is left to the memory's producer.
func (d *Device) Reach(from *Device) string {
	switch {
	case from == nil && !d.traits.ReadsHost:
		return Upload
	case from == nil, from.traits.Context == d.traits.Context:
		return ZeroCopy
	case d.Bridge() != nil && d.Bridge().From().traits.Context == from.traits.Context:
		return DeviceCopy
	}
	return Download
}

// Place makes regions readable by the kernels that the work goes on to launch. Regions that came by the same way
// share a Base.
func (w *Work) Place(regions []Region) []Placed {
	places := make([]Placed, len(regions))
	var uploads, imports arena
	var lastReady Event
	for i, r := range regions {
		from := r.Memory.device
		switch way := w.device.Reach(from); {
		case way == ZeroCopy && r.aligned():
			places[i] = Placed{Offset: uint64(r.Memory.address) + uint64(r.Offset), Pitch: r.Pitch}
			if ready := r.Memory.ready; ready != nil && ready != lastReady {
				w.Do(func(q Queue) error { return q.After(ready) })
				lastReady = ready
			}
		case from == nil:
			uploads.add(i, r)
		case way == DeviceCopy:
			imports.add(i, r)
		case way == ZeroCopy:
			w.fail(fmt.Errorf("a plane's address and pitch must be multiples of %d", Alignment))
		default:
			w.fail(fmt.Errorf("cannot read a surface on %s", from.traits.Name))
		}
	}
	if uploads.size > 0 {
		if !w.device.traits.ReadsHost {
			w.device.uploaded.Add(int64(uploads.size))
		}
		uploads.settle(places, w.Upload(uploads.size, uploads.fill), w.device.traits.Kind == CUDA || w.device.traits.ReadsHost)
	}
	if imports.size > 0 && w.err == nil {
		imports.settle(places, w.device.Bridge().Import(w, imports.regions, imports.places, imports.size), false)
	}
	return places
}

func (r Region) aligned() bool {
	lastRowFits := r.Offset+(r.Rows-1)*r.Pitch+RoundUp(r.RowBytes, Alignment) <= r.Memory.size
	return (r.Memory.address+uintptr(r.Offset))%Alignment == 0 && r.Pitch%Alignment == 0 && lastRowFits
}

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
