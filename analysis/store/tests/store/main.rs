mod damage;
mod folder;
mod journal;
mod records;
mod robustness;
mod stored;
mod summary;
