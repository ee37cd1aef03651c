package bitstream

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
)

// JPEG is what a JPEG picture's markers tell.
type JPEG struct {
	// Embedded counts the further pictures in the same file, such as a gain map or a preview.
	Embedded int
	// IsCut is set if the picture's scan has no EOI marker.
	IsCut bool
}

// ReadJPEG walks the marker segments of ITU-T T.81, Annex B.
func ReadJPEG(data []byte) (j JPEG) {
	const startOfScan, app2, fill = 0xDA, 0xE2, 0xFF
	endOfImage := []byte{0xFF, 0xD9}
	for at := 2; at+4 <= len(data) && data[at] == 0xFF; {
		marker, size := data[at+1], int(binary.BigEndian.Uint16(data[at+2:]))
		segment := data[at+4 : min(at+2+max(size, 2), len(data))]
		switch {
		case marker == fill:
			at++
			continue
		case marker == startOfScan:
			j.IsCut = !bytes.Contains(data[at:], endOfImage)
			return j
		case marker == app2 && bytes.HasPrefix(segment, []byte("MPF\x00")):
			const numberOfImages = 0xB001 // of CIPA DC-007
			if directories := readTIFF(segment[4:]); len(directories) > 0 {
				j.Embedded = max(int(directories[0][numberOfImages])-1, 0)
			}
		}
		at += 2 + size
	}
	return j
}

// readTIFF returns the first value of each SHORT or LONG tag, for each image file directory (TIFF 6.0, section 2).
func readTIFF(data []byte) (directories []map[uint16]uint32) {
	const entryBytes, typeShort, maxDirectories = 12, 3, 100_000
	var order binary.ByteOrder = binary.LittleEndian
	if bytes.HasPrefix(data, []byte("MM")) {
		order = binary.BigEndian
	}
	if len(data) < 8 || order.Uint16(data[2:]) != 42 {
		return nil
	}
	// Valid directories do not overlap, so a budget of the file's size bounds the work on a corrupt file.
	budget := len(data)
	seen := map[int]bool{}
	at := int(order.Uint32(data[4:]))
	for at > 0 && at+2 <= len(data) && !seen[at] && len(directories) < maxDirectories {
		seen[at] = true
		end := at + 2 + entryBytes*int(order.Uint16(data[at:]))
		budget -= end - at
		if end+4 > len(data) || budget < 0 {
			break
		}
		tags := map[uint16]uint32{}
		for entry := data[at+2 : end]; len(entry) > 0; entry = entry[entryBytes:] {
			value := order.Uint32(entry[8:])
			if order.Uint16(entry[2:]) == typeShort {
				value = uint32(order.Uint16(entry[8:]))
			}
			tags[order.Uint16(entry)] = value
		}
		directories = append(directories, tags)
		at = int(order.Uint32(data[end:]))
	}
	return directories
}

// CheckStill returns an error for a picture file that FFmpeg would decode wrongly, or only in part.
func CheckStill(codec string, data []byte) error {
	switch codec {
	case "tiff":
		return checkTIFF(data)
	case "webp":
		const flagsAt, animation = 20, 2
		if len(data) > flagsAt && string(data[12:16]) == "VP8X" && data[flagsAt]&animation != 0 {
			return errors.New("it is an animated WebP, which FFmpeg cannot decode: convert it to APNG, GIF or a video")
		}
	}
	return nil
}

func checkTIFF(data []byte) error {
	const newSubfileType, compression, dngVersion = 254, 259, 50706
	const reducedOrMask, oldJPEG, jpeg = 1 | 4, 6, 7
	directories := readTIFF(data)
	pages := 0
	for _, tags := range directories {
		if tags[newSubfileType]&reducedOrMask == 0 {
			pages++
		}
	}
	if pages > 1 {
		return fmt.Errorf("it is a TIFF of %d pages, and only single pages are read: split it into numbered pictures",
			pages)
	}
	if len(directories) == 0 {
		return nil
	}
	_, isDNG := directories[0][dngVersion]
	if kind := directories[0][compression]; !isDNG && (kind == oldJPEG || kind == jpeg) {
		return errors.New("it is a TIFF with JPEG compression, which FFmpeg cannot decode: " +
			"save it as JPEG, or with LZW or Deflate")
	}
	return nil
}
