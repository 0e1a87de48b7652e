/* When a page of code runs, the kernel maps 64 KiB or more round it. So the code of each optional
   feature is kept together, apart from the rest. That saves a pod that doesn't use it over 2 MiB of
   resident memory. The patterns are for Rust's v0 symbols, which name a generic function's types.
   Cargo doesn't relink when this file changes. */
SECTIONS {
  /* The first rule that matches counts. Generic code that is the same for many types is kept once, under any one name. */
  .text.common : {
    *(.text.*5alloc7raw_vec*) *(.text.*9drop_slow*) *(.text.*10scopeguard*) *(.text.*14reserve_rehash*)
    *(.text.*4core3str*) *(.text.*9once_lock*) *(.text.*4http6header*) *(.text.*4hash3sip*) *(.text.*8hash_one*)
    *(.text.*13new_uninit_in*) *(.text.*9vec_deque*4grow*) *(.text.*6poison5mutex*) *(.text.*6Extend*)
    /* What every agent runs, although it is named like the code below */
    *(.text.*12value_parser*) *(.text.*12MatchesError*) *(.text.*8textwrap4wrap*) *(.text.*8quantity*visit_str*)
    *(.text.*4axum5boxed*) *(.text.*5tower4util10map_future*) *(.text.*5tokio7runtime*6Driver*) *(.text.*process_at_time*)
    *(.text.*start_registry*) *(.text.*collect_from_proxy*) *(.text.*5Agent5proxy*) *(.text.*process_innermost*)
    *(.text.*16default_provider*) *(.text.*cpuid_setup*) *(.text.*do_library_init*)
  }
  .text.optional : {
    /* Reading a policy file */
    *(.text.*3cel*) *(.text.*antlr4rust*) *(.text.*regex_*) *(.text.*aho_corasick*)
    *(.text.*granit_parser*) *(.text.*serde_saphyr*) *(.text.*serde_path_to_error*) *(.text.*schemars*)
    *(.text.*lull_crds*) *(.text.*lull_resolve*) *(.text.*encoding_rs*) *(.text.*k8s_openapi*)
    *(.text.*annotate_snippets*) *(.text.*jiff*) *(.text.*regex*builders*) *(.text.*serde_json*value*de*)
    *(.text.*serde*private*de*) *(.text.*BalancingContext*) *(.text.*kube_cel*) *(.text.*kube_core*)
    /* The redirect, which has a process of its own, and the table that stands in for sock_diag */
    *(.text.*netlink_packet_netfilter*) *(.text.*10lull_agent8redirect*) *(.text.*10lull_agent8commands8redirect*)
    *(.text.*lull_agent*tcp_table*)
    /* Help, and the parts of the C library for other character sets, locales, dates, numbers and plug-ins */
    *(.text.*clap_builder*output*) *(.text.*clap_builder*error*)
    *libm*.a:*(.text*) *libgcc_eh.a:*(.text*) *libc.a:*conv*(.text*) *libc.a:*locale*(.text*) *libc.a:*wc*(.text*)
    *libc.a:wmem*(.text*) *libc.a:*printf*(.text*)
    *libc.a:strto[df]*(.text*) *libc.a:strtold*(.text*)
    *libc.a:tz*(.text*) *libc.a:*ftime*(.text*) *libc.a:*text.o(.text*) *libc.a:dl-[clov]*(.text*)
    *libc.a:dl-rel*(.text*) *libc.a:*-sse*(.text*) *libc.a:*-rtm.o(.text*)
    /* Algorithms that a usual TLS handshake doesn't need */
    *-p384*.o(.text*) *-p521*.o(.text*) *-bignum_*p384*.o(.text*) *-bignum_*p521*.o(.text*) *-edwards25519*.o(.text*)
    *-mldsa*.o(.text*) *-*_alt.o(.text*) *-sha1-*.o(.text*) *-aesni-sha*.o(.text*) *-chacha*.o(.text*) *-rsaz*.o(.text*)
    /* TLS, ZooKeeper and gRPC */
    *(.text.*rustls*) *(.text.*webpki*) *(.text.*aws_lc*) *aws_lc*:*(.text*) *(.text.*zookeeper_client*)
    *(.text.*async_io*) *(.text.*async_net*) *(.text.*async_task*) *(.text.*polling*)
    *(.text.*2h2*) *(.text.*tonic*) *(.text.*prost*) *(.text.*5check4grpc*)
    /* Registries, which use much of that */
    *(.text.*lull_agent*registry*) *(.text.*serde_json*value*ser*) *(.text.*idna*) *(.text.*icu_*)
    /* The proxy, and `lull-agent run` */
    *(.text.*lull_agent*proxy*) *(.text.*lull_framing*) *(.text.*httlib*) *(.text.*lull_agent3run*)
    *(.text.*tokio*process*)
    /* What runs only in a stop, in a start's steps, or once there is traffic */
    *(.text.*lull_agent*lifecycle*stop*) *(.text.*lull_agent*report_size*) *(.text.*lull_agent*5steps4jobs*) *(.text.*lull_agent*7servers5hooks*)
    *(.text.*lull_agent*warmup*) *(.text.*lull_agent*metric*) *(.text.*lull_agent*8commands4load*) *(.text.*prometheus_client*)
    *(.text.*lull_agent*traffic*drain*) *(.text.*lull_agent*traffic*clockwork*) *(.text.*lull_agent*traffic*series*)
    *(.text.*lull_agent*7verdict*) *(.text.*lull_agent*endings*) *(.text.*lull_agent*4exit*) *(.text.*lull_agent*4unix*)
    *(.text.*lull_agent*traffic*rhythm*) *(.text.*lull_agent*traffic*habits*)
    *(.text.*lull_agent*observation*) *(.text.*lull_agent*8commands4look*) *(.text.*lull_agent*datagrams*) *(.text.*lull_agent*7servers5brief*)
    *(.text.*lull_agent*require_version*) *(.text.*6semver*)
    *(.text.*slice*sort*) *(.text.*btree*remove*) *(.text.*btree*balanc*)
    /* Backtraces */
    *(.text.*gimli*) *(.text.*addr2line*) *(.text.*miniz_oxide*) *(.text.*rustc_demangle*) *(.text.*backtrace_rs*)
  }
} INSERT BEFORE .fini;
