//! Ends the hold at its limit, whatever call blocks then: connecting to an agent whose queue is
//! full, starting a program from a volume that hangs, or reading /proc.
//!
//! A thread could do that, but may not be available. So a timer raises SIGALRM, and the handler
//! does what the hook would have done next: it becomes the container's own hook, or exits.
#![expect(unsafe_code, reason = "neither std nor rustix can set a signal's handler")]

use libc::{c_char, c_int};
use std::{
    ffi::{CString, OsString},
    mem,
    os::unix::ffi::OsStrExt,
    ptr,
    sync::atomic::{AtomicPtr, Ordering},
    time::Duration,
};

/// The container's own hook as `execvp` takes it, or null. A handler can't allocate, so it is made ahead.
static OWN_HOOK: AtomicPtr<*const c_char> = AtomicPtr::new(ptr::null_mut());

/// Dropping it stops the timer, which the container's own hook would otherwise inherit.
#[must_use]
pub struct TimeLimit(());

impl TimeLimit {
    /// `own_hook` is the command to run at the limit. It is empty if there is none.
    pub fn start(limit: Duration, own_hook: &[OsString]) -> Self {
        if !own_hook.is_empty() {
            OWN_HOOK.store(leak_as_argv(own_hook), Ordering::SeqCst);
        }
        // SAFETY: all zeros are a valid `sigaction` and an empty `sigset_t`, and every pointer is
        // to a local or null. The calls fail only on an invalid argument.
        unsafe {
            let mut action: libc::sigaction = mem::zeroed();
            action.sa_sigaction = at_limit as extern "C" fn(c_int) as libc::sighandler_t;
            // Without this flag the container's own hook would start with SIGALRM blocked.
            action.sa_flags = libc::SA_NODEFER;
            libc::sigaction(libc::SIGALRM, &action, ptr::null_mut());

            // The runtime may have started the hook with the signal blocked.
            let mut alarm: libc::sigset_t = mem::zeroed();
            libc::sigaddset(&mut alarm, libc::SIGALRM);
            libc::sigprocmask(libc::SIG_UNBLOCK, &alarm, ptr::null_mut());
        }
        // A timer of zero is one that never fires.
        set_timer(limit.max(Duration::from_micros(1)));
        Self(())
    }
}

/// The container's own hook has been started, and must not be run again at the limit.
pub fn forget_own_hook() {
    OWN_HOOK.store(ptr::null_mut(), Ordering::SeqCst);
}

impl Drop for TimeLimit {
    fn drop(&mut self) {
        set_timer(Duration::ZERO);
    }
}

fn set_timer(after: Duration) {
    let seconds = i32::try_from(after.as_secs()).unwrap_or(i32::MAX);
    let timer = libc::itimerval {
        it_value: libc::timeval { tv_sec: seconds.into(), tv_usec: after.subsec_micros().cast_signed().into() },
        it_interval: libc::timeval { tv_sec: 0, tv_usec: 0 },
    };
    // SAFETY: the pointers are to a local and null.
    unsafe { libc::setitimer(libc::ITIMER_REAL, &timer, ptr::null_mut()) };
}

fn leak_as_argv(words: &[OsString]) -> *mut *const c_char {
    // The words were this process's own arguments, so none holds a zero byte.
    let strings = words.iter().map(|word| CString::new(word.as_bytes()).unwrap_or_default());
    let mut argv: Vec<*const c_char> = strings.map(|string| string.into_raw().cast_const()).collect();
    argv.push(ptr::null());
    argv.leak().as_mut_ptr()
}

extern "C" fn at_limit(_signal: c_int) {
    const FAILED: &[u8] = b"lull-hook: can't run the container's own hook\n";
    let argv = OWN_HOOK.load(Ordering::SeqCst);
    // SAFETY: none of these calls allocates or takes a lock, in glibc or in musl. `argv` is null, or
    // a list that is never freed, of at least one string and a closing null.
    unsafe {
        if argv.is_null() {
            libc::_exit(0);
        }
        // Rust ignores SIGPIPE, and the next program would inherit that.
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
        libc::execvp(*argv, argv);
        libc::write(libc::STDERR_FILENO, FAILED.as_ptr().cast(), FAILED.len());
        libc::_exit(1);
    }
}
