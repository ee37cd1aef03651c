package pixel

import "encoding/binary"

// Packing is how the samples of a row are stored. The values must match the codes in package compute's sample.cl.
type Packing int32

// The packings.
const (
	Bytes Packing = 1 + iota
	// Words stores each sample in a little-endian 16-bit word.
	Words
	// TP10 stores three samples in a little-endian 32-bit word, with the first sample in the lowest bits. Qualcomm does
	// not publish the order, so this is the order of DRM_FORMAT_P030.
	TP10
	// MIPI10 stores the high 8 bits of four samples, and then a byte with their low bits, the first sample's lowest.
	MIPI10
	// MIPI12 is like MIPI10, with two samples in three bytes.
	MIPI12
)

// groups gives, for each packing, the smallest number of samples that fill a whole number of bytes.
var groups = [...]struct{ samples, bytes int }{
	Bytes: {1, 1}, Words: {1, 2}, TP10: {3, 4}, MIPI10: {4, 5}, MIPI12: {2, 3},
}

// RowBytes returns the bytes that a row of samples takes, rounded up to whole groups.
func (p Packing) RowBytes(samples int) int {
	return (samples + groups[p].samples - 1) / groups[p].samples * groups[p].bytes
}

// Sample reads sample i of a row.
func (p Packing) Sample(row []byte, i int) int {
	switch p {
	case Words:
		return int(binary.LittleEndian.Uint16(row[2*i:]))
	case TP10:
		return int(binary.LittleEndian.Uint32(row[i/3*4:]) >> (i % 3 * 10) & 1023)
	case MIPI10:
		return int(row[i/4*5+i%4])<<2 | int(row[i/4*5+4]>>(i%4*2)&3)
	case MIPI12:
		return int(row[i/2*3+i%2])<<4 | int(row[i/2*3+2]>>(i%2*4)&15)
	}
	return int(row[i])
}

// Set writes sample i of a row, without disturbing the samples that share its bytes.
func (p Packing) Set(row []byte, i, value int) {
	setMIPI := func(group []byte, place, samples, lowBits int) {
		mask := byte(1<<lowBits-1) << (place * lowBits)
		low := byte(value) << (place * lowBits) & mask
		group[place] = byte(value >> lowBits)
		group[samples] = group[samples]&^mask | low
	}
	switch p {
	case Bytes:
		row[i] = byte(value)
	case Words:
		binary.LittleEndian.PutUint16(row[2*i:], uint16(value))
	case TP10:
		word := binary.LittleEndian.Uint32(row[i/3*4:])
		binary.LittleEndian.PutUint32(row[i/3*4:], word&^(1023<<(i%3*10))|uint32(value)<<(i%3*10))
	case MIPI10:
		setMIPI(row[i/4*5:], i%4, 4, 2)
	case MIPI12:
		setMIPI(row[i/2*3:], i%2, 2, 4)
	}
}
