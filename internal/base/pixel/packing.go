package pixel

import "encoding/binary"

// Packing is how a row's samples are stored. The codes are those of compute's sample.cl.
type Packing int32

// The packings.
const (
	Bytes Packing = 1 + iota
	// Words are little-endian.
	Words
	// TP10 has three samples in a little-endian 32-bit word, the first lowest. That order is DRM_FORMAT_P030's;
	// Qualcomm publishes none.
	TP10
	// MIPI10 has four samples' high bytes and then their low bits, the first lowest. MIPI12 has two samples so.
	MIPI10
	MIPI12
)

// groups gives how many samples share how many bytes.
var groups = [...]struct{ samples, bytes int }{Bytes: {1, 1}, Words: {1, 2}, TP10: {3, 4}, MIPI10: {4, 5}, MIPI12: {2, 3}}

// RowBytes is what so many samples take, in whole groups.
func (p Packing) RowBytes(samples int) int {
	return (samples + groups[p].samples - 1) / groups[p].samples * groups[p].bytes
}

// Sample reads one from a row.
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

// Set writes one, and leaves its neighbours.
func (p Packing) Set(row []byte, i, value int) {
	split := func(group []byte, place, samples, lowBits int) {
		mask := byte(1<<lowBits-1) << (place * lowBits)
		group[place], group[samples] = byte(value>>lowBits), group[samples]&^mask|byte(value)<<(place*lowBits)&mask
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
		split(row[i/4*5:], i%4, 4, 2)
	case MIPI12:
		split(row[i/2*3:], i%2, 2, 4)
	}
}
