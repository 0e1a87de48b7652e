//! Real frameworks: Spring Boot, Spring Cloud and its registries, Dubbo, Jetty, Celery and gRPC. These
//! take minutes, mostly in the frameworks' own caches, and run under `make test-full`.
#![cfg(test)]

mod proxy;
mod registries;
mod servers;
mod wrapper;
