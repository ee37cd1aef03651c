package source

import (
	"bytes"
	"encoding/binary"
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

// damaged returns a clip with a harm done to some of its packets.
func damaged(t *testing.T, clip, how string, packets ...int) Input {
	data := bytesOf(t, clip)
	for _, packet := range packets {
		harms[how](rand.New(rand.NewPCG(uint64(packet), 5)), data, placesOf(t, clip, packet))
	}
	return Input{ReaderAt: bytes.NewReader(data), Size: int64(len(data))}
}

func TestAnHEVCSliceThatFFmpegSkipsIsReported(t *testing.T) {
	clip := testclip.Make(t, "two_slices.mp4", "-f lavfi -i testsrc2=s=192x144:r=25:d=1.2 "+testclip.X265+
		" -x265-params keyint=10:open-gop=0:scenecut=0:bframes=0:slices=2:ctu=16:pools=2:log-level=error")
	for _, packet := range []int{0, 4, 10, 19, 29} {
		// The header of the picture's second slice is made to name a PPS that does not exist.
		const lengthBytes, nalHeaderBytes = 4, 2
		data, places := bytesOf(t, clip), placesOf(t, clip, packet)
		lastNAL := places[0]
		for at := lastNAL; at < places[len(places)-1]; at += lengthBytes + int(binary.BigEndian.Uint32(data[at:])) {
			lastNAL = at
		}
		data[lastNAL+lengthBytes+nalHeaderBytes] = 0x04
		in := Input{ReaderAt: bytes.NewReader(data), Size: int64(len(data))}
		lastOfGOP := Selection{Frames: []int{packet/10*10 + 9}}
		for _, config := range []Config{{Threads: 4}, {Threads: 1, Selection: lastOfGOP}} {
			assert.ErrorIs(t, read(t, in, config).damage, ErrDamaged, "packet %d, %d threads", packet, config.Threads)
		}
		otherGOP := Selection{Frames: []int{(packet + 10) % 30}}
		assert.NoError(t, read(t, in, Config{Selection: otherGOP}).damage, packet)
	}
}

func TestDamageIsReportedAfterASeekToAnOpenGOP(t *testing.T) {
	clip := testclip.Make(t, "open_groups.mp4", "-f lavfi -i testsrc2=s=96x64:r=25:d=4 "+testclip.X264+
		" -x264-params keyint=24:bframes=3:b-adapt=0:open-gop=1:scenecut=0")
	const thirdKeyframe = 45 // it precedes its three leading pictures
	config := Config{Selection: Selection{Frames: []int{52, 60}}}
	require.NoError(t, read(t, Input{Path: clip}, config).damage)
	assert.ErrorIs(t, read(t, damaged(t, clip, "noise", thirdKeyframe), config).damage, ErrDamaged)
}

func TestALostFirstGOPIsReportedAndKeepsItsNumbers(t *testing.T) {
	mp4 := testclip.Make(t, "fives.mp4", "-f lavfi -i testsrc2=s=96x64:r=25:d=1 "+testclip.X264+" -g 5 -sc_threshold 0")
	for _, clip := range []string{mp4, testclip.Make(t, "fives.mkv", "-i {} -c copy", mp4)} {
		for _, how := range []string{"noise", "zeros"} {
			got := read(t, damaged(t, clip, how, 0, 1, 2, 3, 4), Config{})
			assert.ErrorIs(t, got.damage, ErrDamaged, "%s in %s", how, clip)
			assert.Equal(t, readAll(t, clip, Selection{})[5:], got.frames, "%s in %s", how, clip)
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
