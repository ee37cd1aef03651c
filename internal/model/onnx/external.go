package onnx

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// maxInlinedBytes keeps a rewritten model well below protobuf's limit of 2 GiB.
const maxInlinedBytes = 3 << 29

// externalFiles names, once each, the files that hold the data of any tensor in a model.
func externalFiles(model message) (files []string) {
	visit(model, modelProto, tensorProto, func(tensor message) {
		file := entries(tensor.children(tensorExternal))["location"]
		if file != "" && !slices.Contains(files, file) {
			files = append(files, file)
		}
	})
	return files
}

// withDataInside returns a copy of a model that holds its external data itself. Engines look for external data only in
// a model's own folder, so a copy in the cache could not refer to the original's files.
func withDataInside(model message, folder string) (message, error) {
	if externalFiles(model) == nil {
		return model, nil
	}
	var err error
	room := int64(maxInlinedBytes)
	inlined := editAll(model, modelProto, tensorProto, func(tensor message) message {
		place := entries(tensor.children(tensorExternal))
		if err != nil || place["location"] == "" {
			return tensor
		}
		var data []byte
		data, err = readExternal(folder, place, byteSize(tensor), room)
		room -= int64(len(data))
		return tensor.replace(tensorExternal).replace(tensorLocation).replace(tensorRaw, blob(tensorRaw, data))
	})
	return inlined, err
}

// readExternal reads a tensor's data, of at most room bytes. place holds the tensor's external_data entries, and size
// stands in for a length that those entries leave out.
func readExternal(folder string, place map[string]string, size, room int64) ([]byte, error) {
	name := place["location"]
	if !filepath.IsLocal(name) {
		return nil, fmt.Errorf("its weights %s are outside its folder", name)
	}
	offset, offsetErr := strconv.ParseInt(cmp.Or(place["offset"], "0"), 10, 64)
	length, lengthErr := strconv.ParseInt(cmp.Or(place["length"], fmt.Sprint(size)), 10, 64)
	if offsetErr != nil || lengthErr != nil || offset < 0 || length < 0 {
		return nil, fmt.Errorf("a tensor has no valid offset and length in %s", name)
	}
	if length > room {
		return nil, errors.New("its weights are too large to be rewritten")
	}
	path := filepath.Join(folder, name)
	stat, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !stat.Mode().IsRegular() || offset > stat.Size()-length {
		return nil, fmt.Errorf("its weights %s are cut short", name)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	data := make([]byte, length)
	_, err = file.ReadAt(data, offset)
	return data, err
}

// byteSize returns the size of a tensor's data, or −1 if its type is unknown.
func byteSize(tensor message) int64 {
	size := int64(typeOf(tensor).ByteSize())
	if size == 0 {
		return -1
	}
	for _, length := range tensor.ints(tensorDims) {
		size *= length
	}
	return size
}
