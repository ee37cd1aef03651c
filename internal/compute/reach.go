package compute

// The ways in which memory reaches a device's kernels.
const (
	ZeroCopy   = "zero-copy"
	DeviceCopy = "device-copy"
	Upload     = "upload"
	Download   = "download"
)

// Reach says how memory on another device, or on the host if from is nil, gets to this device's kernels.
// [Work.Place] takes every way except Download. For that way, the memory's producer must copy it to the host.
func (d *Device) Reach(from *Device) string {
	if from == nil && !d.traits.ReadsHost {
		return Upload
	}
	if from == nil || from.traits.Context == d.traits.Context {
		return ZeroCopy
	}
	if bridge := d.Bridge(); bridge != nil && bridge.From().traits.Context == from.traits.Context {
		return DeviceCopy
	}
	return Download
}

// Bridge brings another back end's memory to a device, without passing through the host.
type Bridge interface {
	// From returns the device whose memory the bridge takes.
	From() *Device
	// Import copies the regions to their places in one buffer of the given size, which lasts until the work finishes.
	Import(w *Work, regions []Region, places []Placed, size int) *Buffer
	Close()
}

// SetBridge gives the device a bridge, which the device then owns. It reports false if the device has one already.
func (d *Device) SetBridge(bridge Bridge) bool { return d.bridge.CompareAndSwap(nil, &bridge) }

// Bridge returns the device's bridge, or nil.
func (d *Device) Bridge() Bridge {
	if bridge := d.bridge.Load(); bridge != nil {
		return *bridge
	}
	return nil
}
