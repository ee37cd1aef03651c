package source

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"path/filepath"
	"testing"
	"time"

	"github.com/asticode/go-astiav"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/vidinfer/vidinfer/internal/testutil/testclip"
	"github.com/vidinfer/vidinfer/source/internal/demux"
)

// placesOf returns where in a file each of a packet's bytes lies.
func placesOf(t *testing.T, path string, number int) (places []int) {
	in, err := demux.Locate(t.Context(), path, demux.Options{})
	require.NoError(t, err)
	defer in.Close()
	demuxer, err := in.Open(t.Context(), time.Minute)
	require.NoError(t, err)
	defer demuxer.Close()
	var packet *astiav.Packet
	for range number + 1 {
		packet, err = demuxer.Read()
		require.NoError(t, err)
		defer packet.Free()
	}
	file, payload := bytesOf(t, path), packet.Data()
	if filepath.Ext(path) != ".ts" {
		start := int(packet.Pos()) + bytes.Index(file[packet.Pos():], payload)
		for i := range payload {
			places = append(places, start+i)
		}
	}
	// A transport stream deals it out in cells, after their headers, any adaptation field, and at first a PES header.
	for cell := int(packet.Pos()); len(places) < len(payload); cell += 188 {
		from := cell + 4
		if file[cell+3]&0x20 != 0 {
			from += 1 + int(file[from])
		}
		if places == nil {
			from += 9 + int(file[from+8])
		}
		for ; file[cell+1]&0x1F == 1 && file[cell+2] == 0 && from < cell+188; from++ {
			places = append(places, from)
		}
	}
	require.Len(t, places, len(payload))
	return places
}

// harms are done to the bytes at some places.
var harms = map[string]func(random *rand.Rand, data []byte, places []int){
	"noise": addNoise,
	"noise at the end": func(random *rand.Rand, data []byte, places []int) {
		addNoise(random, data, places[len(places)/2:])
	},
	"zeros": func(_ *rand.Rand, data []byte, places []int) {
		for _, place := range places {
			data[place] = 0
		}
	},
}

func addNoise(random *rand.Rand, data []byte, places []int) {
	for _, place := range places {
		data[place] = byte(random.Uint32())
	}
}

func TestACorruptPacketCostsOnlyItsOwnGroup(t *testing.T) {
	const groupFrames, groupTime = 20, 800 * time.Millisecond
	const small = "-f lavfi -i testsrc2=s=96x64:r=25:d=4 "
	h264 := testclip.Make(t, "groups.mp4", small+testclip.X264+" -g 20 -bf 2 -sc_threshold 0")
	hevc := testclip.Make(t, "hevc_groups.mp4",
		small+testclip.X265+" -x265-params keyint=20:open-gop=0:scenecut=0:log-level=error")
	clips := []string{h264, hevc, testclip.Make(t, "groups.webm", small+testclip.VP9+" -g 20 -keyint_min 20")}
	for _, name := range []string{"groups.mkv", "groups.ts"} {
		clips = append(clips, testclip.Make(t, name, "-i {} -c copy", h264))
		clips = append(clips, testclip.Make(t, "hevc_"+name, "-i {} -c copy", hevc))
	}
	// Numbers are left out, since they may shift after a lost picture.
	outside := func(group int, frames []seen) (kept []string) {
		for _, f := range frames {
			if int(f.Time/groupTime) != group {
				kept = append(kept, fmt.Sprint(f.Time, " ", f.checksum))
			}
		}
		return kept
	}
	selections := []Selection{{}, {Start: time.Second}, {FPS: 5}}
	for _, clip := range clips {
		var clean [][]seen
		for _, selection := range selections {
			clean = append(clean, readAll(t, clip, selection))
		}
		// The very first, a keyframe, the picture that the rest of its group leans on, and one in the middle.
		for _, packet := range []int{0, 20, 41, 43, 85} {
			if packet == 0 && filepath.Ext(clip) == ".ts" { // it is then like a stream that was cut
				continue
			}
			group, places := packet/groupFrames, placesOf(t, clip, packet)
			for how, harm := range harms {
				data := bytesOf(t, clip)
				harm(rand.New(rand.NewPCG(uint64(packet), 5)), data, places)
				for i, selection := range selections {
					story := fmt.Sprintf("%s in packet %d of %s, %+v", how, packet, filepath.Base(clip), selection)
					got := read(t, Input{Reader: bytes.NewReader(data)}, Config{Selection: selection})
					require.NoError(t, got.err, story)
					// Under FPS, a sound picture that stays on show may stand in for a lost one.
					assert.Subset(t, outside(group, got.frames), outside(group, clean[i]), story)
					assert.Subset(t, outside(group, clean[0]), outside(group, got.frames), story)
					if i == 0 && packet == 0 && how != "noise at the end" {
						assert.Error(t, got.damage, story)
						assert.Equal(t, clean[0][len(clean[0])-1], got.frames[len(got.frames)-1], "renumbered: %s", story)
					}
					if i == 0 {
						assert.NotEqual(t, clean[0], got.frames, "no harm was done: %s", story)
					}
				}
			}
		}
	}
}

func TestAnImpossibleSizeDoesNotCostTheFramesBeforeIt(t *testing.T) {
	const header = 12 // of each packet in IVF, starting with its size
	clip := testclip.Make(t, "sizes.ivf", testclip.Moving+" "+testclip.VP9)
	data := bytesOf(t, clip)
	copy(data[placesOf(t, clip, 70)[0]-header:], []byte{0xFF, 0xFF, 0xFF, 0xFF})
	got := read(t, Input{Reader: bytes.NewReader(data)}, Config{})
	require.NoError(t, got.err)
	assert.ErrorContains(t, got.damage, "claims more bytes")
	assert.Equal(t, readAll(t, clip, Selection{})[:70], got.frames)
}
