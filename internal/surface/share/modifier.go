package share

import (
	"cmp"
	"fmt"
)

// vendorShift is where a DRM format modifier keeps its vendor's code. The codes are from drm_fourcc.h.
const vendorShift = 56

// The DRM format modifiers that at least one kind of device can read.
const (
	Linear             = 0
	QualcommCompressed = 0x05<<vendorShift | 1
	QualcommTiled      = 0x05<<vendorShift | 3
)

var modifierNames = map[uint64]string{
	1<<vendorShift - 1:    "an unstated layout (DRM_FORMAT_MOD_INVALID)",
	QualcommCompressed:    "Qualcomm compressed (UBWC)",
	QualcommTiled:         "Qualcomm tiled",
	0x01<<vendorShift | 1: "Intel X-tiled",
	0x01<<vendorShift | 2: "Intel Y-tiled",
	0x01<<vendorShift | 3: "Intel Yf-tiled",
	0x01<<vendorShift | 9: "Intel Tile 4",
}

var vendorNames = map[uint64]string{
	1: "Intel", 2: "AMD", 3: "NVIDIA", 4: "Samsung", 5: "Qualcomm", 6: "Vivante", 7: "Broadcom", 8: "Arm",
}

// unreadableError refuses a dma-buf that is not linear. Such a buffer would import without an error, and read as noise.
func unreadableError(modifier uint64, device string) error {
	vendor := cmp.Or(vendorNames[modifier>>vendorShift], "some maker's")
	name := cmp.Or(modifierNames[modifier], vendor+" tiled or compressed")
	return fmt.Errorf("the dma-buf is %s (modifier %#016x), which %s cannot read: have its producer write linear buffers",
		name, modifier, device)
}
