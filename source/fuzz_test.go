package source

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"image"
	"net/url"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/asticode/go-astiav"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func FuzzListLine(f *testing.F) {
	for _, seed := range []string{
		"a.mp4", `"b c.mp4"`, `{"input":"d.mp4","name":"door","start":1.5,"end":"00:01:30","roi":[1,2,30,40]}`,
		`{"input":"a","end":null}`, `{"input":"a"} {}`, `{"input":"a"}}`, `{"input":"a"}]`, `{"input":"a","start":"5\u00b5s"}`,
	} {
		f.Add(seed)
	}
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, line string) {
		t.Chdir(folder)
		in, err := parseLine(line)
		if err != nil || line == "" {
			return
		}
		require.NotEmpty(t, in.Path)
		if line[0] != '{' {
			require.Contains(t, []string{in.Path, `"` + in.Path + `"`}, line)
			return
		}
		require.True(t, json.Valid([]byte(line)))
		require.True(t, in.Start >= 0 && (in.End == 0 || in.End > in.Start), in)
		entry := map[string]any{"input": in.Path, "name": in.Name, "start": in.Start.String()}
		if in.End != 0 {
			entry["end"] = in.End.String()
		}
		if in.ROI != (image.Rectangle{}) {
			entry["roi"] = []int{in.ROI.Min.X, in.ROI.Min.Y, in.ROI.Max.X, in.ROI.Max.Y}
		}
		written, err := json.Marshal(entry)
		require.NoError(t, err)
		again, err := parseLine(strings.ReplaceAll(string(written), "µ", `\u00b5`)) // as Python writes it
		require.NoError(t, err)
		again.zeroStart = in.zeroStart
		require.Equal(t, in, again)
	})
}

// A list means the same however an editor saves it.
func FuzzList(f *testing.F) {
	f.Add("a.mp4\n# a remark\n\"bø c.mp4\"  \n\n" + `{"input":"d.mp4","start":1.5}` + "\n{")
	f.Add("a\rb")
	folder := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		t.Chdir(folder)
		if !utf8.ValidString(text) || strings.ContainsAny(text, "/\\\uFEFF") || strings.Contains(text, "..") || len(text) > 1<<12 {
			t.Skip("it cannot be saved as text, or may name a folder outside")
		}
		want := Inputs("@" + write(t, "list.txt", text))
		require.NotEmpty(t, want)
		wide, err := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(text)
		require.NoError(t, err)
		for _, saved := range []string{"\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n", wide} {
			require.Equal(t, want, Inputs("@"+write(t, "list.txt", saved)))
		}
	})
}

func FuzzPasswordInURL(f *testing.F) {
	f.Add("me", "p@ss:/?#", "/a@b:c.mp4")
	f.Fuzz(func(t *testing.T, user, password, path string) {
		with := url.URL{Scheme: "https", User: url.UserPassword(user, password), Host: "camera:8443", Path: path}
		without := with
		without.User = url.User(user)
		require.Equal(t, without.String(), Input{Path: with.String()}.Source())
		require.Equal(t, without.String(), Input{Path: without.String()}.Source())
	})
}

func traitsOf(t *testing.T, i inspector, data []byte, flags ...astiav.PacketFlag) packetTraits {
	packet := astiav.AllocPacket()
	defer packet.Free()
	if len(data) > 0 {
		require.NoError(t, packet.FromData(data))
	}
	packet.SetPts(0)
	packet.SetFlags(astiav.NewPacketFlags(flags...))
	return i.inspect(packet)
}

// framings returns NAL units after start codes, and after lengths, by the size of those.
func framings(units ...[]byte) map[int][]byte {
	packets := map[int][]byte{}
	for _, unit := range units {
		packets[0] = slices.Concat(packets[0], startCode, unit)
		packets[4] = append(binary.BigEndian.AppendUint32(packets[4], uint32(len(unit))), unit...)
	}
	return packets
}

func FuzzInspector(f *testing.F) {
	f.Add([]byte{1, 100, 0, 30, 0xFF}, []byte{0, 0, 0, 2, 0x67, 1, 0, 0, 0, 2, 0x65, 1})
	f.Add(startCode, framings([]byte{6, 6, 1, 0xC4, 0x80}, []byte{0x41, 1})[0])
	f.Add(bytes.Repeat([]byte{1}, 23), framings([]byte{32 << 1, 1}, []byte{21 << 1, 1})[0])
	f.Fuzz(func(t *testing.T, record, data []byte) {
		units := slices.DeleteFunc(bytes.Split(data, startCode), func(unit []byte) bool { return len(unit) < 2 })
		for _, codec := range []string{"h264", "hevc", "mpeg2video", "mpeg4", "vp9"} {
			i := inspector{codec: codec}
			i.configure(record)
			require.Equal(t, noEntry, traitsOf(t, i, data).entry, "only a keyframe is an entry")
			if packets := framings(units...); codec[0] == 'h' {
				require.Equal(t, traitsOf(t, inspector{codec: codec}, packets[0], astiav.PacketFlagKey),
					traitsOf(t, inspector{codec: codec, lengthBytes: 4}, packets[4], astiav.PacketFlagKey), codec)
			}
		}
	})
}

// A recovery point is found after any other message, and never inside one.
func FuzzRecoveryPoint(f *testing.F) {
	f.Add(uint16(1), []byte{6, 1, 0xC4})
	f.Add(uint16(0), []byte{0x80, 0, 0, 1, 0, 0, 0, 6})
	f.Add(uint16(137), make([]byte, 24))
	f.Add(uint16(5), bytes.Repeat([]byte{'x'}, 600))
	f.Fuzz(func(t *testing.T, kind uint16, payload []byte) {
		if kind == 6 {
			t.Skip("that is a recovery point")
		}
		number := func(n int) []byte { return append(bytes.Repeat([]byte{0xFF}, n/255), byte(n%255)) }
		for want, last := range map[entry][]byte{noEntry: nil, inexactEntry: {6, 1, 0x84}, openEntry: {6, 1, 0xC4}} {
			unit := []byte{6}
			for _, b := range slices.Concat(number(int(kind)), number(len(payload)), payload, last, []byte{0x80}) {
				if b <= 3 && bytes.HasSuffix(unit, []byte{0, 0}) {
					unit = append(unit, 3)
				}
				unit = append(unit, b)
			}
			for lengthBytes, data := range framings(unit, []byte{0x41, 1}) {
				require.Equal(t, packetTraits{entry: want}, traitsOf(t, inspector{codec: "h264", lengthBytes: lengthBytes}, data, astiav.PacketFlagKey))
			}
		}
	})
}
