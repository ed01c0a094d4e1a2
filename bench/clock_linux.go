package main

import (
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// cpuTime adds up the user and system time of processes, exited threads included, in nanoseconds
// where /proc would give hundredths of a second.
func cpuTime(pids ...int) (total time.Duration, err error) {
	for _, pid := range pids {
		// The clock id that clock_getcpuclockid(3) would return.
		clock := int32(^pid<<3 | 2)
		var used unix.Timespec
		if err := unix.ClockGettime(clock, &used); err != nil {
			return 0, fmt.Errorf("reading the CPU time of process %d: %w", pid, err)
		}
		total += time.Duration(used.Nano())
	}
	return total, nil
}

// An alarm sleeps to within microseconds. time.Sleep can be a millisecond late, and that would be
// charged to the broker, because latency runs from when a record was due.
type alarm struct {
	descriptor int
	file       *os.File
}

func newAlarm() (alarm, error) {
	descriptor, err := unix.TimerfdCreate(unix.CLOCK_MONOTONIC, unix.TFD_NONBLOCK|unix.TFD_CLOEXEC)
	return alarm{descriptor, os.NewFile(uintptr(descriptor), "timerfd")}, err
}

func (a alarm) sleep(duration time.Duration) error {
	if duration <= 0 {
		return nil
	}
	expiry := unix.ItimerSpec{Value: unix.NsecToTimespec(duration.Nanoseconds())}
	if err := unix.TimerfdSettime(a.descriptor, 0, &expiry, nil); err != nil {
		return err
	}
	var expirations [8]byte
	_, err := a.file.Read(expirations[:])
	return err
}
