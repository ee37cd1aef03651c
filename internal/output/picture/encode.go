package picture

import (
	"bytes"
	"image"
	"image/jpeg"
	"image/png"
)

const jpegQuality = 95

// JPEG returns a picture as a JPEG file.
func JPEG(picture image.Image) ([]byte, error) {
	var file bytes.Buffer
	err := jpeg.Encode(&file, picture, &jpeg.Options{Quality: jpegQuality})
	return file.Bytes(), err
}

// PNG returns a picture as a PNG file.
func PNG(picture image.Image) ([]byte, error) {
	var file bytes.Buffer
	encoder := png.Encoder{CompressionLevel: png.BestSpeed}
	err := encoder.Encode(&file, picture)
	return file.Bytes(), err
}
