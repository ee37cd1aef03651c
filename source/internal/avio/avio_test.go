package avio

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func box(kind string, body []byte) []byte {
	return slices.Concat(binary.BigEndian.AppendUint32(nil, uint32(8+len(body))), []byte(kind), body)
}

func words(values ...uint32) (data []byte) {
	for _, v := range values {
		data = binary.BigEndian.AppendUint32(data, v)
	}
	return data
}

func FuzzDataBeforeIndex(f *testing.F) {
	f.Add(slices.Concat(box("ftyp", []byte("isom")), box("free", nil), box("mdat", nil)))
	f.Add([]byte("\x00\x00\x00\x00free\xFF\xFF\xFF\xFFskip"))
	f.Fuzz(func(t *testing.T, data []byte) {
		if reader := bytes.NewReader(data); dataBeforeIndex(reader) {
			require.True(t, bytes.HasSuffix(data[:len(data)-reader.Len()], []byte("mdat")))
		}
		// What a box holds is never taken for a box.
		dataFirst := slices.Concat(box("ftyp", data), box("mdat", data), box("moov", nil))
		require.True(t, dataBeforeIndex(bytes.NewReader(dataFirst)))
		indexFirst := slices.Concat(box("ftyp", data), box("moov", data), box("mdat", nil))
		require.False(t, dataBeforeIndex(bytes.NewReader(indexFirst)))
	})
}

// refuses gives a guard the data in reads of random sizes.
func refuses(random *rand.Rand, data []byte) bool {
	guard := sampleGuard{fileSize: func() int64 { return 10_000 }}
	for len(data) > 0 {
		n := 1 + random.IntN(min(len(data), 40))
		if _, err := guard.check(data[:n]); err != nil {
			return true
		}
		data = data[n:]
	}
	return false
}

func TestImpossibleSampleCountsAreRefusedHoweverTheyAreRead(t *testing.T) {
	random, padding := rand.New(rand.NewPCG(1, 2)), make([]byte, 50)
	for name, c := range map[string]struct {
		box     []byte
		refused bool
	}{
		"a run with sizes":       {box("trun", words(0x200, 2, 5, 5)), false},
		"one wrong byte in that": {box("trun", words(0x200, 0x02000002, 5, 5)), true},
		"a run of sound":         {box("trun", words(1, 480_000, 0)), false},
		"a run without end":      {box("trun", words(1, 0x60000000, 0)), true},
		"a table of sizes":       {box("stsz", words(0, 0, 0x100001, 5)), true},
		"one size for all":       {box("stsz", words(0, 4, 0x60000000)), true},
		"text":                   {[]byte("a truncated stsz is no box"), false},
	} {
		for range 50 {
			require.Equal(t, c.refused, refuses(random, slices.Concat(padding, c.box, padding)), name)
		}
	}
}

func FuzzSampleGuard(f *testing.F) {
	f.Add(box("trun", words(0x200, 0x02000002, 5, 5)), uint64(1))
	f.Fuzz(func(t *testing.T, data []byte, seed uint64) {
		_, err := (&sampleGuard{fileSize: func() int64 { return 10_000 }}).check(data)
		require.Equal(t, err != nil, refuses(rand.New(rand.NewPCG(seed, 0)), data))
	})
}

func TestRTMPApplication(t *testing.T) {
	for path, want := range map[string]string{
		"/cam": "/cam", "/live/cam": "/live", "/a/b/cam": "/a/b", "/a/b/c/d": "/a/b", "": "",
	} {
		assert.Equal(t, want, rtmpApplication(path))
	}
}
