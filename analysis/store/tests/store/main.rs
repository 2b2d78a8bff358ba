mod folder;
mod journal;
mod records;
mod summary;
