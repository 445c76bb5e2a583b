// SPDX-License-Identifier: GPL-2.0-or-later

// Spends its time in a leaf function without a frame, in the main goroutine and in another.
package main

var sink uint32

//go:noinline
func burn() {
	for i := uint32(0); i < 100000000; i++ {
		sink = sink*1664525 + i
	}
}

//go:noinline
func outer() {
	burn()
}

//go:noinline
func worker(done chan bool) {
	outer()
	done <- true
}

func main() {
	done := make(chan bool)
	outer()
	go worker(done)
	<-done
}
