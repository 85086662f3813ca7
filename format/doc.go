// Package format turns the bytes of Tarantool's journal files into values and back.
// It does no I/O and starts no goroutine; packages reader and writer handle files.
//
// A file is a text header ([Meta]), blocks of rows ([XRow]) and, once closed, an EOF marker.
// A row's body stays MessagePack until it is given to the decoder for its type,
// such as [DecodeDMLBody].
//
// Encode functions append to dst and return the extended slice. The byte slices in a
// decoded row or body point into the input; they are not copies. Decoding a header or
// row and encoding it untouched gives the same bytes.
package format
