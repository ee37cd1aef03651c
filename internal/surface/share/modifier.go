package share

import (
	"cmp"
	"fmt"
)

// The DRM format modifiers that some device reads.
const (
	Linear             = 0
	QualcommCompressed = 0x05<<56 | 1
	QualcommTiled      = 0x05<<56 | 3
)

var (
	modifierNames = map[uint64]string{
		1<<56 - 1: "an unstated layout (DRM_FORMAT_MOD_INVALID)", QualcommCompressed: "Qualcomm compressed (UBWC)", QualcommTiled: "Qualcomm tiled",
		0x01<<56 | 1: "Intel X-tiled", 0x01<<56 | 2: "Intel Y-tiled", 0x01<<56 | 3: "Intel Yf-tiled", 0x01<<56 | 9: "Intel Tile 4",
	}
	modifierMakers = map[uint64]string{1: "Intel", 2: "AMD", 3: "NVIDIA", 4: "Samsung", 5: "Qualcomm", 6: "Vivante", 7: "Broadcom", 8: "Arm"}
)

// Unreadable is the refusal of memory that is not linear, which would import cleanly and read as noise.
func Unreadable(modifier uint64, device string) error {
	name := cmp.Or(modifierNames[modifier], cmp.Or(modifierMakers[modifier>>56], "some maker's")+" tiled or compressed")
	return fmt.Errorf("the dma-buf is %s (modifier %#016x), which %s cannot read: have its producer write linear buffers", name, modifier, device)
}
