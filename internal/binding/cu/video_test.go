package cu

import (
	"testing"
	"unsafe"

	"github.com/stretchr/testify/assert"
)

// The sizes and offsets are those of NVIDIA's headers, version 13, on 64-bit Linux.
func TestVideoStructsMatchTheDrivers(t *testing.T) {
	for name, sizes := range map[string][2]uintptr{
		"CUVIDDECODECAPS":             {88, unsafe.Sizeof(decoderCaps{})},
		"CUVIDDECODECREATEINFO":       {176, unsafe.Sizeof(createInfo{})},
		"ulTargetWidth":               {96, unsafe.Offsetof(createInfo{}.targetWidth)},
		"CUVIDRECONFIGUREDECODERINFO": {128, unsafe.Sizeof(reconfigureInfo{})},
		"CUVIDPROCPARAMS":             {264, unsafe.Sizeof(procParams{})},
		"output_stream":               {56, unsafe.Offsetof(procParams{}.stream)},
		"CUVIDGETDECODESTATUS":        {192, unsafe.Sizeof(decodeStatus{})},
		"CUVIDPARSERPARAMS":           {136, unsafe.Sizeof(parserParams{})},
		"pUserData":                   {40, unsafe.Offsetof(parserParams{}.listener)},
		"CUVIDSOURCEDATAPACKET":       {32, unsafe.Sizeof(dataPacket{})},
		"chroma_format":               {40, unsafe.Offsetof(VideoFormat{}.Chroma)},
	} {
		assert.Equal(t, sizes[0], sizes[1], name)
	}
}
