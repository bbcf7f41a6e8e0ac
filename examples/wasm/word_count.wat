;; A Seatwarden tool that counts the words in a workspace file. Its manifest is word_count.toml.
;;
;; Its arguments, {"path": ...}, are also those of files.read, so it wraps them in a call as they are.
(module
  (import "wasi_snapshot_preview1" "fd_read" (func $fd_read (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $exit (param i32)))
  (import "seatwarden" "call" (func $call (param i32 i32) (result i32)))
  (import "seatwarden" "reply" (func $reply (param i32) (result i32)))

  ;; WASI's vector is at 0, digits end at 64, the call begins at 100 and its reply at 65536.
  (memory (export "memory") 16)
  (data (i32.const 64) "the file is too long to count")
  (data (i32.const 100) "{\"tool\":\"files.read\",\"args\":")

  (func $vector (param $start i32) (param $size i32) (result i32)
    (i32.store (i32.const 0) (local.get $start))
    (i32.store (i32.const 4) (local.get $size))
    (i32.const 0))

  (func $print (param $fd i32) (param $start i32) (param $size i32)
    (drop (call $fd_write
      (local.get $fd) (call $vector (local.get $start) (local.get $size)) (i32.const 1) (i32.const 8))))

  (func $fail (param $start i32) (param $size i32)
    (call $print (i32.const 2) (local.get $start) (local.get $size))
    (call $exit (i32.const 1)))

  (func (export "_start")
    (local $at i32) (local $size i32) (local $byte i32) (local $space i32) (local $in_word i32) (local $words i32)

    ;; Read the arguments to their end, and close the call's brace.
    (local.set $at (i32.const 128))
    (loop $read
      (drop (call $fd_read (i32.const 0) (call $vector (local.get $at) (i32.const 4096)) (i32.const 1) (i32.const 8)))
      (local.set $at (i32.add (local.get $at) (i32.load (i32.const 8))))
      (br_if $read (i32.load (i32.const 8))))
    (i32.store8 (local.get $at) (i32.const 0x7d))
    (local.set $size (call $call (i32.const 100) (i32.sub (local.get $at) (i32.const 99))))
    (drop (call $reply (i32.const 65536)))

    ;; A good reply begins {"status":"succeeded","result":{"text":" and no other status begins with an s.
    (if (i32.ne (i32.load8_u (i32.const 65547)) (i32.const 0x73))
      (then (call $fail (i32.const 65536) (local.get $size))))

    ;; Count up to the closing quote. A space parts words, and so do the escapes \n, \r and \t.
    (local.set $at (i32.const 65576))
    (block $done
      (loop $next
        (local.set $byte (i32.load8_u (local.get $at)))
        (br_if $done (i32.eq (local.get $byte) (i32.const 0x22)))
        (local.set $space (i32.eq (local.get $byte) (i32.const 0x20)))
        (if (i32.eq (local.get $byte) (i32.const 0x5c))
          (then
            (local.set $at (i32.add (local.get $at) (i32.const 1)))
            (local.set $byte (i32.load8_u (local.get $at)))
            (local.set $space (i32.or (i32.eq (local.get $byte) (i32.const 0x6e))
              (i32.or (i32.eq (local.get $byte) (i32.const 0x72)) (i32.eq (local.get $byte) (i32.const 0x74)))))))
        (local.set $words (i32.add (local.get $words) (i32.eqz (i32.or (local.get $space) (local.get $in_word)))))
        (local.set $in_word (i32.eqz (local.get $space)))
        (local.set $at (i32.add (local.get $at) (i32.const 1)))
        (br $next)))

    ;; Then comes ","truncated": with true or false.
    (if (i32.eq (i32.load8_u offset=14 (local.get $at)) (i32.const 0x74))
      (then (call $fail (i32.const 64) (i32.const 29))))

    (local.set $at (i32.const 64))
    (loop $digit
      (local.set $at (i32.sub (local.get $at) (i32.const 1)))
      (i32.store8 (local.get $at) (i32.add (i32.const 0x30) (i32.rem_u (local.get $words) (i32.const 10))))
      (br_if $digit (local.tee $words (i32.div_u (local.get $words) (i32.const 10)))))
    (call $print (i32.const 1) (local.get $at) (i32.sub (i32.const 64) (local.get $at)))))
